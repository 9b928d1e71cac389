"""The ways in which people lay out labelled images. Each reader gives a `Catalogue`."""

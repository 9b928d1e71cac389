"""Pretrained networks: their weights, and the two engines that run them."""

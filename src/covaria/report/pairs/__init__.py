"""Tables, plots and the page for a benchmark on scenes and hard pairs."""

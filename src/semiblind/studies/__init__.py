"""The two papers' experiments, with figures and a report."""

"""Every way to use semiblind but the workers, timed on a small and a large input."""

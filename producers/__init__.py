"""UEs that obey the answers: simulated ones and recorded ones."""

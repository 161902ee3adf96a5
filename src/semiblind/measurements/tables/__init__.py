"""Step 2: cells become a table of our columns, in time order and joined into reports."""

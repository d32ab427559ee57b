"""From the pinned upstream files to a sentence table, its splits and a `datasets` builder."""

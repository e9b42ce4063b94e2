"""One model in a Store: finding it, reading it, and the commit that changes it."""

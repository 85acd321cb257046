"""What a row is made of: Row, Evidence, made-up evidence, and the Board that a probe gets."""

"""The user's rows: cut into blocks, checked and encoded, sampled, and mixed into synthetic ones."""

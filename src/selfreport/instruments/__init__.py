"""The question sets, and the one reader that serves both them and users' files."""

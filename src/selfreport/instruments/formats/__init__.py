"""One reader for each format of file. Each gives records whose cells are text."""

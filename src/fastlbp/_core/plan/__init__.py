"""From what descriptors ask for to programs: the graph, its schedule, and the tables of rings and medians."""

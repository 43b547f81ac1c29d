"""Where runs are carried out: in this process, in workers or on a cluster."""

"""Tables and tasks: reading them, splitting them and scoring models on them."""

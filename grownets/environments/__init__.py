"""Problems that are scored by playing: Gymnasium, the double pole and fitness functions."""

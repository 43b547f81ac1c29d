"""What every package needs: errors, files, kernels, threads, interrupts and processes."""

"""What every layer needs: argument checks, ragged arrays, and the limits on memory and time."""

"""What `forget` does about the copies that each integration keeps. `registry` lists the erasers."""

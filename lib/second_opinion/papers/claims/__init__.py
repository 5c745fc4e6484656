"""The results that each paper states, their arithmetic, and the verdict rule."""

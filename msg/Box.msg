# A rectangle in pixels of the upright image.

float32 x  # The left edge.
float32 y  # The top edge.
float32 width  # Pixels.
float32 height  # Pixels.

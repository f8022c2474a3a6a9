# One eye's own reading. NaN if it is hidden or turned from the camera.

float32 closed_probability  # 0 to 1.
float32 opening  # The gap between the lids over the eye's width.

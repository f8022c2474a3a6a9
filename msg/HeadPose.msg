# The head's turn about its REP-103 axes (x out of the face, y to its left, z up). Zero faces the camera.

float32 roll  # Radians, positive toward the right shoulder.
float32 pitch  # Radians, positive nose down.
float32 yaw  # Radians, positive to the driver's left.

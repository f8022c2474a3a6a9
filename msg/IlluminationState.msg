# The light in the cabin, with the four ICONet features of the grey frame.

uint8 CONDITION_UNKNOWN=0
uint8 CONDITION_DAYLIGHT=1
uint8 CONDITION_WEAK=2
uint8 CONDITION_NIGHT=3

std_msgs/Header header  # The frame's header.
uint8 condition  # The light's class, which selects the eye and mouth nets.
float32 mean  # Mean grey, 0 to 255.
float32 otsu  # Otsu's threshold, 0 to 255.
float32 ratio  # Otsu's threshold over the mean.
float32 fcm_cost  # The least cost J of fuzzy c-means.

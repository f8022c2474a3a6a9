# The judgement, sent at once on a change and at 10 Hz in between.
# Check its age, then the level, and read the status for the cause. What is not measured is NaN.

uint8 LEVEL_UNKNOWN=0
uint8 LEVEL_AWAKE=1
uint8 LEVEL_DROWSY=2
uint8 LEVEL_MICROSLEEP=3
uint8 LEVEL_SLEEP=4
uint8 LEVEL_UNRESPONSIVE=5

uint8 STATUS_STARTING=0
uint8 STATUS_OK=1
uint8 STATUS_NO_IMAGE=2
uint8 STATUS_BAD_IMAGE=3
uint8 STATUS_NO_FACE=4
uint8 STATUS_EYES_HIDDEN=5
uint8 STATUS_AMBIGUOUS_DRIVER=6
uint8 STATUS_STAGE_DOWN=7
uint8 STATUS_NO_BLINK=8

uint32 REASONS_CLOSURE=1
uint32 REASONS_PERCLOS=2
uint32 REASONS_FOM=4
uint32 REASONS_MAX_MIN=8
uint32 REASONS_YAWNS=16
uint32 REASONS_NODS=32
uint32 REASONS_LONG_BLINKS=64
uint32 REASONS_RECENT_MICROSLEEP=128
uint32 REASONS_UNSEEN=256
uint32 REASONS_BLINK_CHANGE=512

std_msgs/Header header  # Stamped when sent.
uint8 level  # In rising order. Unknown means not monitored, which is not safe.
uint8 status  # Whether the monitor can see, and if not, why.
uint32 reasons  # A bit mask of the rules behind the level.
builtin_interfaces/Time frame_stamp  # The stamp of the last frame judged, or zero before the first.
float32 perclos  # The share of recent time with the eyes closed, 0 to 1.
float32 fom  # The share of recent time with the mouth wide open, 0 to 1.
float32 closure_s  # How long the eyes have been closed.
float32 unseen_s  # How long the eyes have not been seen.
float32 calibration  # How much of the driver's baseline has been learned, 0 to 1.
bool suppressed  # The vehicle is known to be slower than the set speed. The level is not changed by it.

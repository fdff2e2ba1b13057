from .optax_rate import optax_schedule as optax_schedule
from .sb3_dqn import ScheduledDQN as ScheduledDQN
from .sb3_rate import sb3_schedule as sb3_schedule
from .torch_rate import ScheduledLR as ScheduledLR

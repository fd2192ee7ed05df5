task: touch
factors: [sideways, table_texture]
values: 4
strategy: [ends-first, stair]
demos: 40
policy:
  bc: {steps: 600}
size: 48
cameras: [front, wrist]
episodes: 32
seeds: [1]

# 1. set table_texture to wood-1, object_position to x+0y+0; record 1
# 2. change table_texture to tile-2; record 1
# 3. change object_position to x+4y-7; record 1

version: 1
task: pick-place
factors:
  table_texture:
    values: [wood-1, tile-2]
    minutes: 5.0
  object_position:
    values: [x+0y+0, x+4y-7]
    physical: true
strategy: stair
setups:
- values: {table_texture: wood-1, object_position: x+0y+0}
  demos: 1
- values: {table_texture: tile-2, object_position: x+0y+0}
  demos: 1
- values: {table_texture: tile-2, object_position: x+4y-7}
  demos: 1

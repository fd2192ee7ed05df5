<!-- The room, the table and the arm. Metres and radians; the arm stands at the origin and faces +x. -->
<mujoco model="stairwise">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast" cone="elliptic" impratio="10" tolerance="1e-6"/>
  <size memory="2M"/>
  <statistic extent="1" center="0.25 0 0.1"/>
  <visual>
    <map znear="0.01" zfar="10" shadowclip="3"/>
    <headlight ambient="0.5 0.5 0.5" diffuse="0.22 0.22 0.22" specular="0 0 0"/>
  </visual>

  <!-- Contact bits: 1 is the gripper, 2 whatever the task moves. -->
  <default>
    <geom contype="0" conaffinity="0"/>
    <default class="decor"><geom type="box"/></default>
    <default class="fixed"><geom type="box" conaffinity="3"/></default>
    <default class="movable"><geom type="box" contype="2" conaffinity="1" density="1000" condim="4" friction="0.8 0.01 0"/></default>
    <default class="arm">
      <joint armature="0.1" damping="9"/>
      <geom type="box" material="anodised" density="900"/>
      <position kp="500" timeconst="0.03" forcerange="-20 20" inheritrange="1"/>
      <default class="finger">
        <joint type="slide" range="0 0.037" armature="0.05" damping="5"/>
        <geom contype="1" material="finger" size="0.03 0.004 0.011" friction="1.5 0.02 0" condim="4"/>
        <position kp="250" forcerange="-4 4"/>
      </default>
    </default>
  </default>

  <asset>
    <material name="anodised" rgba="0.16 0.17 0.19 1" specular="0.3"/>
    <material name="aluminium" rgba="0.8 0.82 0.85 1" specular="0.5"/>
    <material name="finger" rgba="0.98 0.55 0.1 1" specular="0.1"/>
    <texture name="table" type="2d" builtin="flat" width="1" height="1"/>
    <texture name="object" type="cube" builtin="flat" width="1" height="1"/>
    <material name="table" texture="table" specular="0.1"/>
    <material name="object" texture="object" specular="0.1"/>
  </asset>

  <worldbody>
    <light name="lamp" directional="true" pos="0.3 0 1.5" dir="-0.3 0.35 -1" diffuse="0.45 0.45 0.45" specular="0.1 0.1 0.1"/>
    <camera name="viewer" pos="0.92 -0.58 0.6" xyaxes="0.64 0.77 0 -0.36 0.3 0.88" fovy="42"/>
    <geom name="floor" class="decor" type="plane" pos="0 0 -0.72" size="9 9 9" rgba="0.5 0.48 0.45 1"/>
    <geom name="back wall" class="decor" pos="-0.5 0 0.3" size="0.02 4 1.1" rgba="0.9 0.89 0.85 1"/>
    <geom name="side wall" class="decor" pos="0 1.4 0.3" size="4 0.02 1.1" rgba="0.78 0.84 0.86 1"/>
    <geom name="pedestal" class="decor" pos="-0.03 0 -0.36" size="0.11 0.13 0.36" rgba="0.3 0.32 0.35 1"/>
    <geom name="base" class="decor" type="cylinder" pos="0 0 0.03" size="0.07 0.03" material="anodised"/>

    <body name="table" pos="0.36 0 0">
      <geom name="table top" class="fixed" pos="0 0 -0.015" size="0.28 0.44 0.015" material="table"/>
      <geom class="decor" pos="0.24 0.4 -0.4" size="0.02 0.02 0.38" material="anodised"/>
      <geom class="decor" pos="0.24 -0.4 -0.4" size="0.02 0.02 0.38" material="anodised"/>
      <geom class="decor" pos="-0.24 0.4 -0.4" size="0.02 0.02 0.38" material="anodised"/>
      <geom class="decor" pos="-0.24 -0.4 -0.4" size="0.02 0.02 0.38" material="anodised"/>
    </body>

    <!-- Link lengths are those of a WidowX 250 with six joints; arm.py repeats them for its inverse kinematics. -->
    <body name="waist" pos="0 0 0.072" childclass="arm" gravcomp="1">
      <joint name="waist" axis="0 0 1" range="-3.14 3.14"/>
      <geom pos="0 0 0.022" size="0.026 0.046 0.036"/>
      <body name="upper arm" pos="0 0 0.038" gravcomp="1">
        <joint name="shoulder" axis="0 1 0" range="-1.88 1.99"/>
        <geom pos="0 0 0.135" size="0.011 0.02 0.125" material="aluminium"/>
        <geom pos="0.028 0 0.25" size="0.042 0.032 0.018"/>
        <body name="forearm" pos="0.05 0 0.25" gravcomp="1">
          <joint name="elbow" axis="0 1 0" range="-2.15 1.61"/>
          <geom pos="0.09 0 0" size="0.085 0.018 0.011" material="aluminium"/>
          <body name="lower forearm" pos="0.175 0 0" gravcomp="1">
            <joint name="forearm_roll" axis="1 0 0" range="-3.14 3.14"/>
            <geom pos="0.04 0 0" size="0.05 0.024 0.017"/>
            <body name="wrist" pos="0.075 0 0" gravcomp="1">
              <joint name="wrist_angle" axis="0 1 0" range="-1.75 2.15"/>
              <geom pos="0.04 0 0" size="0.04 0.016 0.015" material="aluminium"/>
              <body name="gripper" pos="0.065 0 0" gravcomp="1">
                <joint name="wrist_rotate" axis="1 0 0" range="-3.14 3.14"/>
                <geom name="palm" pos="0.03 0 0" size="0.018 0.048 0.014" contype="1"/>
                <site name="tool" pos="0.094 0 0" group="5"/>
                <camera name="wrist" pos="0.02 0 0.06" xyaxes="0 -1 0 0.42 0 0.91" fovy="80"/>
                <camera name="hand" pos="0.036 0 0.028" xyaxes="0 -1 0 -0.292 0 0.956" fovy="100"/>
                <body name="left finger" pos="0.076 0.004 0" gravcomp="1">
                  <joint name="left finger" class="finger" axis="0 1 0"/>
                  <geom name="left finger" class="finger"/>
                </body>
                <body name="right finger" pos="0.076 -0.004 0" gravcomp="1">
                  <joint name="right finger" class="finger" axis="0 -1 0"/>
                  <geom name="right finger" class="finger"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position class="arm" joint="waist"/>
    <position class="arm" joint="shoulder"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="forearm_roll"/>
    <position class="arm" joint="wrist_angle"/>
    <position class="arm" joint="wrist_rotate"/>
    <position class="finger" joint="left finger"/>
    <position class="finger" joint="right finger"/>
  </actuator>
</mujoco>

<!-- The arm of scene.xml, as a pose policy's kinematics need it. -->
<robot name="stairwise_sim">
  <link name="base"/>
  <link name="turret"/>
  <link name="upper_arm"/>
  <link name="forearm"/>
  <link name="lower_forearm"/>
  <link name="wrist"/>
  <link name="hand"/>
  <joint name="waist" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.072"/><axis xyz="0 0 1"/>
    <limit lower="-3.14" upper="3.14" effort="20" velocity="3.14"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.038"/><axis xyz="0 1 0"/>
    <limit lower="-1.88" upper="1.99" effort="20" velocity="3.14"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0.05 0 0.25"/><axis xyz="0 1 0"/>
    <limit lower="-2.15" upper="1.61" effort="20" velocity="3.14"/>
  </joint>
  <joint name="forearm_roll" type="revolute">
    <parent link="forearm"/><child link="lower_forearm"/><origin xyz="0.175 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-3.14" upper="3.14" effort="20" velocity="3.14"/>
  </joint>
  <joint name="wrist_angle" type="revolute">
    <parent link="lower_forearm"/><child link="wrist"/><origin xyz="0.075 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.75" upper="2.15" effort="20" velocity="3.14"/>
  </joint>
  <joint name="wrist_rotate" type="revolute">
    <parent link="wrist"/><child link="hand"/><origin xyz="0.065 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-3.14" upper="3.14" effort="20" velocity="3.14"/>
  </joint>
</robot>

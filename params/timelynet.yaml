# Every parameter of every node, at its default. A name means the same in each node that has it.
# Pass an edited copy to a launch file as params_file:=FILE; a line that you delete keeps its default.
/**:
  ros__parameters:
    # --- All nodes
    # Pin the nodes, and take real-time priority where that is permitted.
    realtime: true
    # Which of the allowed cores perception_control has to itself. -1: the last.
    inference_core: -1
    # Configure and activate without being asked.
    autostart: true
    # A node that hangs for this long is killed and restarted. 0: never.
    silence_s: 10.0

    # --- The model
    # A preset's name or a bundle's folder.
    model: nano
    # What runs the network.
    backend: auto
    # The network's share of the GPU's multiprocessors.
    gpu_share: 1.0

    # --- The platform
    # The simulator waits for a command on every tick.
    lock_step: false
    # Run everything, but create no actuator publisher.
    shadow: false
    # The actuators' message: carla, ackermann or autoware.
    output: carla
    # Need an operator, and a bundle from this camera. Any output but carla does.
    on_vehicle: false

    # --- The deadline
    # The car should act once in this distance (d_c).
    control_distance_m: 1.0
    # The deadline at rest and at low speed (L_u).
    largest_deadline_ms: 100.0

    # --- selector
    # How a subnet is chosen.
    policy: adaptive
    # A frame's time outside the network, until it has been measured.
    overhead_ms: 1.5

    # --- The car
    # Distance between the axles.
    wheelbase_m: 2.86
    # Rear axle behind the odometry's origin.
    rear_axle_m: 1.45
    # Wheel angle at full steer.
    max_steer_rad: 1.22
    # Acceleration at full throttle.
    full_throttle_mps2: 5.0
    # Deceleration at full brake.
    full_brake_mps2: 8.0
    # Rear slip angle, rad per lateral m/s².
    rear_slip: 0.0056
    # Extra wheel angle, rad per lateral m/s².
    understeer: 0.0014

    # --- perception_control
    # The cameras send sensor_msgs/CompressedImage.
    compressed: false
    # The car's top speed.
    max_speed_mps: 15.0
    # What turns the network's outputs into pedals and steering.
    controller: bundle
    # publication, arrival (for a camera on another machine's clock) or stamp.
    latency_from: publication

    # --- safety_gate
    # Steering is bounded to this sideways acceleration.
    max_lateral_mps2: 6.0
    # How fast the wheels may turn.
    max_steer_rate_radps: 1.5
    # At speed the wheels turn more slowly, to stay within this.
    max_lateral_jerk_mps3: 20.0
    # The bound on the throttle.
    max_acceleration_mps2: 4.0
    # The bound on acceleration times speed.
    max_power_w_per_kg: 100.0
    # After this long without a control, follow the last plan.
    late_after_s: 0.12
    # After this long without a control or odometry, brake.
    brake_after_s: 0.2
    # Deceleration when control is lost.
    braking_mps2: 6.0
    # How often the gate commands.
    gate_rate_hz: 50.0

    # --- watchdog
    # After this long without the gate's heartbeat, brake.
    watchdog_timeout_s: 0.15

    # --- monitor
    # The embedded simulator's town and route. -1: not in use.
    town_seed: -1
    # Folder for the report. Empty: a new one under runs/.
    out: ""
    # Replace results that are already in `out`.
    overwrite: false
    # Carry on the journal in `out`, as after a crash.
    resume: false
    # Finish this long after the first command. 0: no limit.
    seconds: 0.0
    # Finish when the route is completed, left, crashed or timed out.
    one_route: false
    # Print a JSON line of progress now and then.
    print_progress: false

    # --- simulator
    # The length of the route.
    route_m: 500.0
    # Hold the route back for this many nodes, so that none misses the start.
    route_readers: 0
    # Publish /clock, for nodes on use_sim_time.
    publish_clock: false
    # The expert drives, and commands are ignored.
    expert_drives: false
    # The length of a tick in lock-step.
    step_s: 0.01
    # The camera's pixels across. 0: the bundle's.
    camera_width: 0
    # Its pixels down. 0: the bundle's.
    camera_height: 0
    # Its view across. 0: the bundle's.
    camera_fov_deg: 0.0
    # Its height above the road. 0: the bundle's.
    camera_z_m: 0.0

    # --- router
    # A bag's odometry or speed topic, where it has several.
    bag_speed: ""
    # A bag whose drive is the route. Empty: none.
    route_bag: ""

    # --- carla_route
    # CARLA leaderboard routes. Empty: the bridge plans to a goal.
    route_file: ""
    # Which of the file's routes, from 0.
    route_index: 0

    # --- recorder
    # A new folder for a bag of the drive. Empty: no bag.
    record: ""

    # --- player
    # The bag to play.
    bag: ""
    # Its camera's topic, where it has several.
    bag_camera: ""
    # Its calibration's topic, likewise.
    bag_camera_info: ""
    # Its route's topic, or `driven` for the path driven.
    bag_route: ""
    # Other sensors' topics, as in 'lidar=/points'.
    bag_sensors: ""

<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS uses this transport before the ones that ROS adds. Discovery is left as it is. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <!-- Whoever opens this node's port may sleep for a third of this: one camera period. -->
      <healthy_check_timeout_ms>150</healthy_check_timeout_ms>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="timelynet" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>

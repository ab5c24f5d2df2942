<?xml version="1.0" encoding="UTF-8"?>
<!-- send_images.xml with less room, so that several demos fit a container's 64 MB of /dev/shm. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>10000000</segment_size>
      <healthy_check_timeout_ms>150</healthy_check_timeout_ms>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="timelynet" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>

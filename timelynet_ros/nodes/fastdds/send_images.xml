<?xml version="1.0" encoding="UTF-8"?>
<!-- shared_memory.xml for a process that sends images, such as a camera's driver. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <!-- An image that outgrows this overwrites its own start, and is lost. The default is 512 kB.
           This holds one raw 4K frame, or four of 1080p. -->
      <segment_size>40000000</segment_size>
      <healthy_check_timeout_ms>150</healthy_check_timeout_ms>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="timelynet" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>

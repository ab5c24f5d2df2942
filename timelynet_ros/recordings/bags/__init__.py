"""Rosbags, with no ROS installed.

`bag` gives a recording's messages, from the files that `storage` and its three formats index.
`topics`, `track` and `drive` make a drive of those messages. The rosbags library decodes each
message, and writes bags.
"""

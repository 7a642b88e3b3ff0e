s/["?\\]/\\&/g
s/.*/"&\\n"/
1s/^/const char policy_library[] = /
$s/$/;/

"""The tests that the traced back end skips, each under its row of docs/back-ends.md."""

DIFFERENCES = {
    # The probe traces a child to learn what the filter makes of a call.
    "Tracing": """
        test_each_call_is_treated_as_its_class_says test_no_call_on_a_file_passes_the_mediator_by
        test_other_abis_are_closed test_no_namespace_can_be_made
        test_arguments_are_guarded_whatever_their_upper_half
        test_a_workload_cannot_answer_its_own_trapped_calls""",
    "System V IPC": "test_shared_memory_of_the_host_is_out_of_reach",
    "Datagrams": """
        test_no_tcp_udp_or_dns_packet_reaches_the_host
        test_only_the_operator_chooses_the_landlock_version
        test_a_malformed_query_or_greeting_loses_only_itself""",
    "The network's details": """
        test_a_descriptor_that_is_slow_to_close_does_not_make_box_deaf
        test_a_client_that_ignores_the_proxy_fails_at_once""",
    "Processes by descriptor": "test_the_broker_s_socket_gives_no_hold_on_box",
    "Files without a name": "test_a_granted_file_takes_changes_whatever_has_become_of_its_name",
    "No second layer": """
        test_a_program_that_has_run_is_still_read_from_a_read_only_mount
        test_metadata_is_trapped_only_where_the_policy_can_tell_files_apart
        test_a_listing_does_not_wait_for_the_supervisor""",
    "Temporary files": """
        test_tmp_is_a_quarter_of_memory_by_default test_every_private_tree_draws_on_one_total
        test_commands_still_start_when_tmp_has_no_file_left
        test_a_first_start_on_a_full_disk_says_so_and_the_next_one_works""",
    "Descriptors in flight": "test_descriptors_in_flight_elsewhere_stall_no_command",
    "Undo": "test_the_start_says_when_a_process_can_write_unseen",
    "Process ids": """
        test_agent_has_no_capability_and_sees_only_its_own_processes
        test_root_is_told_when_the_kernel_is_too_old_to_limit_it
        test_no_process_outside_the_sandbox_can_be_named
        test_the_sandbox_s_first_process_cannot_be_entered_or_hindered""",
}

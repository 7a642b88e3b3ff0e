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
        test_only_the_operator_chooses_the_landlock_version""",
    "Signals by descriptor": "test_the_broker_s_socket_gives_no_hold_on_box",
    "Files without a name": "test_a_granted_file_takes_changes_whatever_has_become_of_its_name",
    "One wall": "test_a_program_that_has_run_is_still_read_from_a_read_only_mount",
    "Process ids": """
        test_no_process_outside_the_sandbox_can_be_named
        test_the_sandbox_s_first_process_cannot_be_entered_or_hindered""",
}

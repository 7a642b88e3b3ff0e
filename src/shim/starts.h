#pragma once

/* The system call execve, tried again if the file is replaced as it starts. */
int start_file(const char *path, char *const argv[], char *const envp[])
    __attribute__((visibility("hidden")));

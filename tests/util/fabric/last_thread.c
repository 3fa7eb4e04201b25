// Ends its first thread. Another runs the command in its arguments, and exits with its status.

#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;

static void *run(void *words) {
    char **command = words;
    pid_t child = 0;
    int status = 0;
    const int error = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
    exit(error != 0 || waitpid(child, &status, 0) < 0 || status != 0);
}

int main(int argc, char **argv) {
    pthread_t thread = 0;
    if (argc < 2 || pthread_create(&thread, NULL, run, (void *)(argv + 1)) != 0)
        return 2;
    pthread_exit(NULL);
}

/* Prints the signing scope of each "HOST PATH" on its input. */
#include <stdio.h>

#include "gateway/credentials/aws_scope.h"

int main(void)
{
    char host[256], path[4096];
    for (struct aws_scope scope; scanf("%255s %4095s", host, path) == 2;)
        if (aws_scope_of(host, path, &scope))
            printf("%s %s\n", scope.service, scope.region);
        else
            puts("refused refused");
    return 0;
}

// Starts and ends. Its one call on a file shows whether a tool was attached.
#include <fcntl.h>
#include <unistd.h>

int main(void) { return write(open("data", O_CREAT | O_WRONLY, 0600), "x", 1) != 1; }

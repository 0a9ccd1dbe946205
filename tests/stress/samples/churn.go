// Goroutines allocate in C and others free, on threads that come and go.
package main

// #include <stdlib.h>
// #include <string.h>
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
	"unsafe"
)

const workers, rounds = 64, 5000

func produce(worker int, texts chan<- *C.char) {
	runtime.LockOSThread() // Its thread ends with it.
	for round := 0; round < rounds; round++ {
		texts <- C.CString(fmt.Sprintf("%*d", round*worker%3000, round))
	}
}

func main() {
	texts := make(chan *C.char, 10000)
	for worker := 0; worker < workers; worker++ {
		go produce(worker, texts)
	}
	total := 0
	for i := 0; i < workers*rounds; i++ {
		text := (*C.char)(C.realloc(unsafe.Pointer(<-texts), C.size_t(3001+i%999)))
		total += int(C.strlen(text)) + int(C.atoi(text))
		C.free(unsafe.Pointer(text))
	}
	fmt.Println(total, exec.Command("true").Run())
}

// Package testkit supports the tests and benchmarks of every module, as do the packages below it.
package testkit

import "runtime"

// HeapInUse returns the bytes that are still reachable.
func HeapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

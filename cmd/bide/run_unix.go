//go:build unix

// A relative folder in PATH, such as node_modules/.bin, is the user's choice, and env and
// timeout honour it. On Windows this setting would also search the current folder unasked.
//go:debug execerrdot=0

package main

//go:build long

package service_test

const slack = 0

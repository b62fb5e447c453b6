// Package e2e tests the commands as users run them: real processes, files and brokers.
package e2e

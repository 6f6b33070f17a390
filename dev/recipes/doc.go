// Package recipes holds the code that the guides show, with tests that run it on bad days too.
package recipes

// Package recipes holds the code of docs/recipes.md and of the migration
// guides, each piece with a test that runs it.
package recipes

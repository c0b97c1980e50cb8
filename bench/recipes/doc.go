// Package recipes has only tests. They run the code of docs/sdks.md and
// docs/migration.md against the real libraries, and check what those pages say.
package recipes

// Package schema names kinds and fields as users write them, and reads them from unstructured objects.
// It does no network I/O: callers bring discovery results and OpenAPI documents.
package schema

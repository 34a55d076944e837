// Package api has the JSON messages of /api/v1, which the console serves and the command
// line reads. The doc tags go into the OpenAPI description.
package api

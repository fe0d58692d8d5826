package outbox

import _ "embed" // for the schema

// MySQL57Schema creates the delayd_outbox table and its trigger on MySQL 5.7. It is two
// statements, with a semicolon after each. Run again, the second fails and changes nothing.
//
//go:embed mysql57.sql
var MySQL57Schema string

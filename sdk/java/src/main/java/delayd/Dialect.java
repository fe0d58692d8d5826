package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.HexFormat;

/** What differs between the databases that may hold the outbox and the inbox. */
enum Dialect {
    /** Also MariaDB. */
    MYSQL(" LOCK IN SHARE MODE", "DELETE FROM delayd_inbox WHERE %s"),
    /** No read sees a row that may yet be rolled back, and a DELETE takes no LIMIT. */
    POSTGRES("", "DELETE FROM delayd_inbox WHERE (consumer, idempotency_key) IN (SELECT consumer, idempotency_key FROM delayd_inbox WHERE %s)");

    /** Ends a SELECT that must see only committed rows, at any isolation level. */
    final String onlyCommitted;
    /** A format that takes a condition, with its ORDER BY and LIMIT. */
    final String deleteKeys;

    Dialect(String onlyCommitted, String deleteKeys) {
        this.onlyCommitted = onlyCommitted;
        this.deleteKeys = deleteKeys;
    }

    /** Asks the driver, and not the server. */
    static Dialect of(Connection connection) throws SQLException {
        return "PostgreSQL".equals(connection.getMetaData().getDatabaseProductName()) ? POSTGRES : MYSQL;
    }

    /** Sets an inbox's key or consumer. */
    void setName(PreparedStatement statement, int parameter, String name) throws SQLException {
        if (this == POSTGRES) {
            statement.setString(parameter, name);
        } else {
            statement.setBytes(parameter, name.getBytes(UTF_8));
        }
    }

    /** On PostgreSQL the column is text, and takes any bytes as a BYTEA is printed. */
    void setPayload(PreparedStatement statement, int parameter, byte[] payload) throws SQLException {
        if (this == POSTGRES) {
            statement.setString(parameter, payload == null ? null : "\\x" + HexFormat.of().formatHex(payload));
        } else {
            statement.setBytes(parameter, payload);
        }
    }

    static boolean isDuplicateKey(SQLException e) {
        return e.getErrorCode() == 1062 || "23505".equals(e.getSQLState());
    }

    static boolean isMissingTable(SQLException e) {
        return e.getErrorCode() == 1146 || "42P01".equals(e.getSQLState());
    }

    /** Reports a deadlock or a serialization failure, after which another try may succeed. */
    static boolean isConflict(SQLException e) {
        return e.getErrorCode() == 1213 || "40001".equals(e.getSQLState()) || "40P01".equals(e.getSQLState());
    }
}

# What the Compose file asks of the official MySQL image, done with Debian's MariaDB: on an empty
# volume, run the .sql files of /docker-entrypoint-initdb.d. Arguments go to the server.
set -eu
test -s "$MYSQL_ROOT_PASSWORD_FILE"
install -d -o mysql /run/mysqld /var/lib/mysql
if [ ! -d /var/lib/mysql/mysql ]; then
    mariadb-install-db --user=mysql --skip-test-db >/dev/null
    cat /docker-entrypoint-initdb.d/*.sql >/run/mysqld/first.sql
    set -- --init-file=/run/mysqld/first.sql "$@"
fi
exec mariadbd --user=mysql --bind-address=0.0.0.0 "$@"

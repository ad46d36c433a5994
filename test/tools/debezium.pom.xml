<!-- The plugin folder of Debezium's PostgreSQL connector. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakefeed.test</groupId>
  <artifactId>debezium</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>3.4.3.Final</version>
    </dependency>
  </dependencies>
</project>

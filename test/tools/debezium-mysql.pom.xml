<!-- The plugin folder of Debezium's MySQL connector. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakefeed.test</groupId>
  <artifactId>debezium-mysql</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-mysql</artifactId>
      <version>3.4.1.Final</version>
    </dependency>
  </dependencies>
</project>

<!-- A current Hudi for the PySpark of readers.txt, beside the S3 jars of spark.pom.xml. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakefeed.test</groupId>
  <artifactId>hudi</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hudi</groupId>
      <artifactId>hudi-spark3.5-bundle_2.12</artifactId>
      <version>1.2.0</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>

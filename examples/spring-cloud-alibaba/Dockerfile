FROM maven:3.9-eclipse-temurin-17 AS build
WORKDIR /src
COPY pom.xml .
COPY src src
RUN mvn --batch-mode --quiet package

FROM eclipse-temurin:17-jre
RUN useradd --create-home service
COPY --from=build /src/target/dependency /app/dependency
COPY --from=build /src/target/shop.jar /app/
USER service
CMD ["java", "-Dfile.encoding=UTF-8", "-Xmx256m", "-jar", "/app/shop.jar"]
